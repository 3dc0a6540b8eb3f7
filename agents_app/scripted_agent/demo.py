"""What the scripted agent does with a prompt in plain language. It changes no file."""

import re

from agents_app.scripted_agent.turn import Turn

_WORD_SECONDS = 0.09
_LABEL = "*This is the scripted demo agent. No model is at work, and the text is canned.*\n\n"
_REVIEW = "Review the project's layout and report what stands out."
_STEPS = ("Look at the project", "Have a subagent review it", "Sum up")


def play(turn: Turn, is_first: bool) -> None:
    if turn.text.endswith(_REVIEW):
        _play_subagent(turn)
    elif is_first:
        _play_parent(turn)
    elif turn.text.startswith("The subagent "):
        turn.say("I have heard from the subagent.")
    elif turn.text.startswith("Your last turn was stopped"):
        _stream_words(
            turn, "I was stopped in mid-turn, and I still have this session's context. Done."
        )
    else:
        _stream_words(turn, "I have your message. A real agent would act on it now.")


def _play_parent(turn: Turn) -> None:
    _stream_words(turn, f"{_LABEL}I will look at the project, then hand a review to a subagent.")
    _plan(turn, done=0)
    _list_files(turn)
    _stream_words(
        turn, "Now for the review. You can step into the subagent, talk to it, or cancel it."
    )
    review = turn.call_tool(
        "delegate_task", {"description": "Review the layout", "prompt": _REVIEW}
    )
    _plan(turn, done=len(_STEPS))
    quoted = "".join(f"> {line}\n" for line in review.splitlines())
    _stream_words(
        turn, f"The subagent reports:\n\n{quoted}\nTry **Resume** or **Export** on this session."
    )


def _play_subagent(turn: Turn) -> None:
    _stream_words(
        turn, f"{_LABEL}I am the subagent, and I began with a copy of my parent's context."
    )
    turn.think("A list of the files is enough for a first impression.")
    names = _list_files(turn).splitlines()
    _stream_words(
        turn,
        "I am taking my time, so that you can watch this text stream in and see the tree change. "
        "A message that you send now waits in my queue, and Cancel would stop me alone: "
        "my parent would get a clear error and carry on.",
    )
    turn.use_tool({"title": "Weigh it up", "name": "think"}, lambda: _think_slowly(turn))
    _stream_words(
        turn, f"The top of the project has {len(names)} entries, and nothing looks amiss."
    )


def _think_slowly(turn: Turn) -> str:
    turn.wait(4)
    return "No findings"


def _list_files(turn: Turn) -> str:
    call = {"title": "List the project's files", "name": "list", "kind": "search"}
    return turn.use_tool(call, lambda: "\n".join(sorted(p.name for p in turn.cwd.iterdir())[:50]))


def _plan(turn: Turn, done: int) -> None:
    entries = [
        {"content": step, "priority": "medium", "status": "completed" if n < done else "pending"}
        for n, step in enumerate(_STEPS)
    ]
    turn.update("plan", entries=entries)


def _stream_words(turn: Turn, text: str) -> None:
    for word in re.findall(r"\S+\s*", text):
        turn.wait(_WORD_SECONDS)
        turn.say(word)
