"""An ACP agent that needs no model, for the demo and the tests.

Run it with `python -m agents_app.scripted_agent`. It uses the standard library alone, so that
many can start at once. A prompt in plain language plays the demo. Otherwise each line that
begins with a directive is carried out in order:

    SAY text           reply with text
    SLOW n [word]      stream n numbered chunks, 0.25 s apart
    THINK text         send a thought
    NOTICE text        send a warning that is no part of the conversation
    RECALL             reply with the session's earlier directives
    ECHO               reply with the whole prompt, and the number of its images
    WRITE file text    write a file, after asking
    RUN command        run a shell command, after asking
    ASK a,b            ask the user to choose
    MODE id            report that it has switched to another mode
    TOOLS              reply with the names of the MCP tools on offer
    SERVER             reply with the MCP server that it was given, as JSON
    CALL name {json}   call an MCP tool; wait on for a subagent that is still running
    FAIL code [text]   answer the prompt with that error
    CRASH              exit in mid-turn
    HANG               stop listening, even to a cancel
    GARBAGE            print what is not ACP

With --minimal it has no optional capability: no loading, no modes, no images, MCP over stdio only.
"""
