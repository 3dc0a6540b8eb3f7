"""Playing a script: from a request to the next reply."""

import json
import re

from tests.support.model_server.conversation import Call, Reply, ScriptError, Tool, new_id

CHUNK_DELAY = 0.25
TITLE = "Scripted title"
DIRECTIVE = re.compile(
    r"^(SAY|SLOW|RECALL|TOOLS|WRITE|RUN|ESCALATE|SUBAGENT|CALL|FAIL)(?: +(.*))?$", re.MULTILINE
)


def directives(text):
    text = text.strip()
    if text.startswith('"') and text.endswith('"'):  # `opencode run` quotes its argument
        text = text[1:-1].replace('\\"', '"')
    return DIRECTIVE.findall(re.sub(r"</?user_input[^>]*>", "", text))  # Cline's wrapper


def native(request, names, **candidates):
    """Call the first of names on offer, with those candidate arguments that its schema knows."""
    tool = request.tool(*names)
    if tool is None:
        raise ScriptError(f"NO TOOL {'/'.join(names)}")
    known = tool.schema.get("properties", {})
    return Call(tool, {key: value for key, value in candidates.items() if key in known})


def code_call(request, expression):
    """Codex's own models reach shell, patch and MCP tools only through JavaScript in `exec`."""
    tool = request.tool("exec")
    if tool is None or not tool.freeform:
        return None
    return Call(
        tool, {"input": f'// @exec: {{"yield_time_ms": 600000}}\ntext(await {expression});'}
    )


def run_call(request, command, **options):
    arguments = {"cmd": command, "yield_time_ms": 30000, **options}
    if call := code_call(request, f"tools.exec_command({json.dumps(arguments)})"):
        return call
    names = ("Bash", "bash", "run_shell_command", "exec_command", "shell_command")
    return native(
        request, (*names, "shell", "Execute", "run_commands"),
        command=command, cmd=command, commands=[command], description="Scripted command",
        is_background=False, yield_time_ms=30000, initial_wait=600,
        summary="Scripted command", riskLevel="medium", riskLevelReason="Scripted",
    )  # fmt: skip


def write_call(request, arg):
    name, _, text = arg.partition(" ")
    names = ("Write", "write", "write_file", "create", "Create", "editor")
    if request.tool(*names):
        paths = dict.fromkeys(("file_path", "filePath", "path"), request.absolute(name))
        contents = dict.fromkeys(("content", "file_text", "new_text"), text + "\n")
        return native(request, names, **paths, **contents)
    patch = f"*** Begin Patch\n*** Add File: {name}\n+{text}\n*** End Patch"
    if call := code_call(request, f"tools.apply_patch({json.dumps(patch)})"):
        return call
    # Codex treats this as a file change
    return run_call(request, f"apply_patch <<'EOF'\n{patch}\nEOF")


def subagent_calls(request, arg, results):
    named = re.match(r"@(\S+) ", arg)
    prompt = arg[named.end() if named else 0 :].replace(" ;; ", "\n")
    general = "general" if request.tool("task") else "general-purpose"
    if request.tool("wait_agent"):  # Codex: one call starts the child, a second waits for it
        ids = re.findall(r'"agent_id":\s*"([^"]+)"', results[-1] if results else "")
        return [
            native(
                request,
                ("spawn_agent",),
                message=prompt,
                task_name=new_id("task")[:11],
                fork_turns="none",
            ),
            native(request, ("wait_agent",), targets=ids, timeout_ms=120000),
        ]
    if request.tool("run_typescript"):  # Mistral Vibe: a script starts the child
        options = {"name": new_id("task"), "message": prompt, "config_name": named and named[1]}
        code = f"async function main() {{ return await tools.agents.spawn({json.dumps(options)}) }}"
        return [
            native(request, ("run_typescript",), code=code),
            native(request, ("wait",), timeout_ms=5000),
        ]
    return [
        native(
            request, ("Agent", "Task", "task", "agent", "invoke_agent", "delegate", "spawn_agent"),
            description="Scripted subagent", prompt=prompt, run_in_background=False,
            agent_name="generalist",
            subagent_type=named[1] if named else general,
            agent_type=named[1] if named else "general-purpose", name="helper",  # Copilot CLI
            instructions=prompt, task=prompt, systemPrompt="Do as you are told.",  # goose, Cline
        )
    ]  # fmt: skip


def named_calls(request, arg):
    suffix, _, raw = arg.partition(" ")
    args = json.loads(raw or "{}")
    tool = request.tool(suffix) or next((t for t in request.tools if t.name.endswith(suffix)), None)
    # Claude Code and Qwen Code list some tools by name alone, until the model searches for them.
    pattern = rf"(?m)mcp__[\w-]*{re.escape(suffix)}\b|^{re.escape(suffix)}$"
    seen = [
        name
        for item in request.items
        if item.kind != "assistant"
        for name in re.findall(pattern, item.text)
    ]
    if seen and (search := request.tool("ToolSearch")):
        return [Call(search, {"query": f"select:{seen[-1]}"}), Call(Tool(seen[-1], {}), args)]
    if tool is not None:
        return [Call(tool, args)]
    if (search := request.tool("tool_search")) and (bridge := request.tool("tool_call")):
        return [
            Call(search, {"query": suffix}),
            Call(bridge, {"name": (seen or [suffix])[-1], "arguments": args}),
        ]
    if request.tool("run_typescript"):
        call = f"tools.mcp_sessionyard.{suffix}({json.dumps(args)})"
        code = f"async function main() {{ return await {call} }}"
        return [native(request, ("run_typescript",), code=code)]
    if call := code_call(request, f"tools.mcp__sessionyard__{suffix}({json.dumps(args)})"):
        return [call]
    raise ScriptError(f"NO TOOL {suffix}")


def tool_calls(request, verb, arg, results):
    match verb:
        case "RUN":
            return [run_call(request, arg)]
        case "ESCALATE":  # Codex asks to run it outside its sandbox
            wider = {"sandbox_permissions": "require_escalated", "justification": "Scripted"}
            return [run_call(request, arg, **wider)]
        case "WRITE":
            return [write_call(request, arg)]
        case "SUBAGENT":
            return subagent_calls(request, arg, results)
        case "CALL":
            return named_calls(request, arg)
    return []


def respond(request):
    """Skip the steps whose results are already in the request, and play up to the next call."""
    if not request.tools:
        return Reply().say(TITLE)
    scripts = [
        i for i, item in enumerate(request.items) if item.kind == "user" and directives(item.text)
    ]
    if not scripts:
        return Reply().say("OK")
    since = [item for item in request.items[scripts[-1] :] if item.kind in ("assistant", "result")]
    if since and since[-1].kind == "assistant":
        # played out; this is the agent's own follow-up request
        return Reply().say("OK")
    results = [item.text for item in request.items[scripts[-1] :] if item.kind == "result"]
    answered = len(results)
    reply = Reply()
    try:
        for verb, arg in directives(request.items[scripts[-1]].text):
            for call in tool_calls(request, verb, arg, results):
                if not answered:
                    reply.call = call
                    return reply
                answered -= 1
                reply = Reply()
            if verb == "SAY":
                reply.say(arg)
            elif verb == "SLOW":
                reply.chunks += [(CHUNK_DELAY, f"chunk{n} ") for n in range(int(arg))]
            elif verb == "TOOLS":
                reply.say("TOOLS: " + " ".join(tool.name for tool in request.tools))
            elif verb == "RECALL":
                earlier = [
                    " ".join(d).strip()
                    for i in scripts[:-1]
                    for d in directives(request.items[i].text)
                ]
                reply.say("RECALLED: " + " | ".join(earlier))
            elif verb == "FAIL" and not answered:
                status, _, delay = arg.partition(" ")
                return Reply(status=int(status), headers={"retry-after-ms": delay} if delay else {})
    except (ScriptError, ValueError) as error:
        return Reply().say(str(error))
    if not reply.chunks:
        reply.say("DONE " + " ".join(results[-1].split())[:300] if results else "DONE")
    if (tool := request.tool("complete_task")) and not answered:
        # a Gemini subagent must end with this call
        key, spec = next(iter(tool.schema.get("properties", {"result": {}}).items()))
        nested = dict.fromkeys(spec.get("properties", {}), reply.text)
        reply.call = Call(tool, {key: nested or reply.text})
    return reply
