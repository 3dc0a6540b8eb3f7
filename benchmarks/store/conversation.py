"""What happens in an invented session: tool use, subagents, and words planted to be found.

A subagent is tied to the call that started it twice: by toolUseId in its .meta.json and by
toolUseResult.agentId in the caller's result. A nested one names its caller in parentAgentId.
"""

from benchmarks.store.calls import Call, bash_call, random_call, read_call
from benchmarks.store.text import CODE_LINES, COMMANDS, LOG_LINES, PATH_LINES
from benchmarks.store.transcript import Transcript, encode, text_block

CONTEXT_LIMIT = 165_000  # tokens, at which a conversation is compacted
NEEDLE_DEPTH = 20_000  # characters of tool output that precede a deep needle
SMALL_MODEL = "claude-haiku-4-5-20251001"


class Conversation(Transcript):
    def work(self, byte_limit: int, steps: int, delegation_rate: float) -> None:
        """Use tools for some steps, or until the session reaches the byte limit."""
        for _ in range(steps):
            room = byte_limit - self.session.counts["bytes"]
            if room <= 0:
                return
            if self.cached_tokens > CONTEXT_LIMIT:
                self.compact()
            if room > 40_000 and self.rng.random() < delegation_rate:
                self.delegate(min(room, self.fake.size(70_000, 0.8, 1_000_000)))
            else:
                width = self.rng.choices((1, 2, 3), (80, 14, 6))[0]
                self.run([random_call(self.fake, self.session.cwd) for _ in range(width)])

    def delegate(self, budget: int, needle: tuple[str, str] | None = None) -> None:
        """Run a subagent, in the foreground or (one time in five) the background."""
        fake, session = self.fake, self.session
        agent_id = f"a{self.rng.getrandbits(64):016x}"
        agent_type = self.rng.choice(("Explore", "general-purpose", "Plan"))
        description, task = fake.fill("Investigate %s %s"), fake.prose(6)
        background = self.depth == 0 and self.rng.random() < 0.2
        arguments = {
            "description": description,
            "prompt": task,
            "subagent_type": agent_type,
            "run_in_background": background,
        }
        call = Call("Agent", arguments)
        [(call_id, source_uuid)] = self.request([call])

        model = SMALL_MODEL if agent_type == "Explore" else self.model
        child = Conversation(session, self.clock + 0.01, model, agent_id, self.depth + 1)
        child.prompt_id = self.prompt_id
        child.user(task)
        child.work(session.counts["bytes"] + budget, 200, 0.02 if child.depth < 3 else 0)
        if needle:
            child.plant(*needle)
        report = fake.report()
        child.say(report)
        child.close()
        meta = {
            "agentType": agent_type,
            "description": description,
            "toolUseId": call_id,
            "spawnDepth": child.depth,
            **({"parentAgentId": self.agent_id} if self.agent_id else {}),
        }
        child.path.with_suffix(".meta.json").write_text(encode(meta), encoding="utf-8")
        session.subagents.append({"agentId": agent_id, **meta})
        session.counts.update(subagents=1, nested_subagents=int(child.depth > 1))

        detail = {"agentId": agent_id, "prompt": task}
        handle = text_block(f"agentId: {agent_id}")
        if background:
            call.output = [text_block("Async agent launched successfully."), handle]
            call.detail = {"isAsync": True, "status": "async_launched", **detail}
            self.answer(call, call_id, source_uuid)
            self.say(fake.prose(1))
            self.clock = max(self.clock, child.clock) + 0.1
            self.user(
                f"<task-notification>\n<task-id>{agent_id}</task-id>\n"
                f"<tool-use-id>{call_id}</tool-use-id>\n<status>completed</status>\n"
                f'<summary>Agent "{description}" finished</summary>\n'
                f"<result>{report}</result>\n</task-notification>",
                origin={"kind": "task-notification"},
                promptSource="system",
            )
            return
        call.output = [text_block(report), handle]
        call.detail = {
            "status": "completed",
            **detail,
            "agentType": agent_type,
            "content": [text_block(report)],
            "totalDurationMs": round((child.clock - self.clock) * 1000),
            "totalTokens": child.cached_tokens + child.fresh_tokens,
            "totalToolUseCount": child.tool_calls,
        }
        self.clock = child.clock
        self.answer(call, call_id, source_uuid)

    def bury(self, word: str, templates: tuple[str, ...]) -> str:
        head = self.fake.lines(templates, NEEDLE_DEPTH // 10)[:NEEDLE_DEPTH]
        return f"{head}\n# {word}\n{self.fake.lines(templates, 60)}"

    def plant(self, kind: str, word: str) -> None:
        """Put a unique word where the kind says, and note it for the manifest."""
        fake = self.fake
        if kind.startswith("subagent") and not self.agent_id:
            self.delegate(30_000, (kind, word))
            return
        text = f"{fake.sentence()} See {word} here. {fake.sentence()}"
        if kind == "user_text":
            self.say(fake.prose(1))
            self.prompt(text)
        elif kind in ("assistant_text", "subagent_text"):
            self.say(text)
        elif kind == "thinking":
            self.assistant([self.thinking(text), text_block(fake.prose(1))])
        elif kind == "tool_input":
            self.run([bash_call(fake, f"grep -rn {word} src", fake.lines(PATH_LINES, 3))])
        elif kind == "read_output_deep":
            self.run([read_call(fake, self.session.cwd, self.bury(word, CODE_LINES))])
        else:
            self.run([bash_call(fake, fake.lines(COMMANDS, 1), self.bury(word, LOG_LINES))])
        self.session.needles.append(
            {
                "word": word,
                "kind": kind,
                "session": self.session.id,
                "agent_id": self.agent_id or None,
            }
        )
