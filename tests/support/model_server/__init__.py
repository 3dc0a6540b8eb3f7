"""A scripted language model on loopback, for driving real coding agents in tests.

Speaks Anthropic Messages, OpenAI chat completions, OpenAI Responses and Gemini
generateContent, streamed or not. It keeps no state: each reply follows from the
request alone. The newest user text that holds directives is the script, one
directive a line, run in order:

    SAY text           reply with text
    SLOW n             stream n chunks, 0.25 s apart
    RECALL             reply with the earlier scripts found in the request
    TOOLS              reply with the names of the tools on offer
    WRITE file text    write a file with the agent's own tool
    RUN command        run a command with the agent's own shell tool
    SUBAGENT script    start a native subagent and wait; " ;; " separates its lines,
                       and a leading @name chooses the subagent
    CALL name {json}   call the offered tool whose name ends with name
    FAIL status [ms]   answer with that HTTP error, and optionally ask for a retry after ms

A script that ends on a tool call is closed with "DONE <tool result>". A request
that offers no tools is taken as housekeeping (a title, a summary) and gets TITLE.
Every reply reports the same usage, so token totals can be predicted.
"""

from tests.support.model_server.server import ModelServer

__all__ = ["ModelServer"]
