"""A short script of a session, told as events or as the transcript that Claude Code would have written.

story = Story(cwd=repo).user("The export is empty").run("pytest", "KeyError: 'id'", code=1)
story.edit("app/export.py", "row['id']", "row['key']").run("pytest", "3 passed").answer("The column was renamed.")
story.events                       # with repo-relative paths, as the distillers get them
story.save(home / ".claude")       # projects/<slug>/<session>.jsonl; call it again to append what was added since
"""

import difflib
import json
import re
import uuid
from pathlib import Path

from observer.records.codec import digest
from observer.records.events import Action, Edit, Event, Kind, Outcome
from observer.records.times import from_iso, to_iso

REFUSAL = (
    "The user doesn't want to proceed with this tool use. The tool use was rejected (eg. if it was a file edit, the "
    "new_string was NOT written to the file)."
)


class Story:
    def __init__(self, cwd="/home/dev/work/shop", *, session="story", at="2026-03-02T09:00:00Z", branch="main"):
        """`at` is seconds or ISO 8601. Stories that share a store need different `session`s."""
        self.cwd, self.session, self.branch = str(cwd), session, branch
        self.at = from_iso(at) if isinstance(at, str) else at
        self.events = []
        self.records = []
        self._saved = {}

    def user(self, text):
        self._event(self._record("user", text), Kind.PROMPT, text=text)
        return self

    def say(self, text):
        """A remark between calls."""
        self._event(self._record("assistant", [{"type": "text", "text": text}]), Kind.MESSAGE, text=text)
        return self

    def think(self, text):
        block = {"type": "thinking", "thinking": text, "signature": ""}
        self._event(self._record("assistant", [block]), Kind.THOUGHT, text=text)
        return self

    def answer(self, text):
        """The message that ends the turn."""
        record = self._record("assistant", [{"type": "text", "text": text}], stop_reason="end_turn")
        self._event(record, Kind.MESSAGE, text=text)
        self._event(f"{record}:end", Kind.TURN_END)
        return self

    def run(self, command, output="", *, code=0, intent=""):
        return self._call(
            "Bash",
            {"command": command, "description": intent},
            f"Exit code {code}\n{output}" if code else output,
            {"stdout": output, "stderr": "", "interrupted": False},
            action=Action.SHELL,
            input=command,
            intent=intent,
            text=output,
            outcome=Outcome.FAILED if code else Outcome.OK,
            exit_code=code,
        )

    def read(self, path, content=""):
        arguments = {"file_path": self._full(path)}
        return self._call("Read", arguments, content, {"type": "text"}, action=Action.READ, input=path, files=(path,))

    def edit(self, path, old, new, *, line=1, refused=None):
        """Replaces `old`, which starts at `line`. `refused` is what the user said in rejecting it ("" for nothing)."""
        arguments = {"file_path": self._full(path), "old_string": old, "new_string": new, "replace_all": False}
        before, after = old.splitlines(), new.splitlines()
        patch, edits = [], []
        blocks = difflib.SequenceMatcher(None, before, after, autojunk=False).get_opcodes()
        for tag, a, b, c, d in blocks:
            if tag == "equal":
                patch += [f" {text}" for text in before[a:b]]
                continue
            patch += [f"-{text}" for text in before[a:b]] + [f"+{text}" for text in after[c:d]]
            beside = [text for text in before[max(a - 2, 0) : a] + before[b : b + 2] if text in after]
            edits.append(Edit(path, "\n".join(before[a:b]), "\n".join(after[c:d]), line + c, "\n".join(beside)))
        hunk = {"oldStart": line, "oldLines": len(before), "newStart": line, "newLines": len(after), "lines": patch}
        detail = {"filePath": self._full(path), "oldString": old, "newString": new, "structuredPatch": [hunk]}
        return self._change("Edit", path, arguments, detail, edits, refused)

    def write(self, path, content, *, refused=None):
        """Creates a file."""
        arguments = {"file_path": self._full(path), "content": content}
        detail = {"type": "create", "filePath": self._full(path), "content": content, "structuredPatch": []}
        return self._change("Write", path, arguments, detail, [Edit(path, "", content, 1, whole_file=True)], refused)

    def fetch(self, url, page):
        arguments = {"url": url, "prompt": "Read it"}
        return self._call("WebFetch", arguments, page, {"result": page}, action=Action.FETCH, input=url, text=page)

    def wait(self, seconds):
        self.at += seconds
        return self

    @property
    def transcript(self):
        return "".join(json.dumps(record) + "\n" for record in self.records)

    def save(self, claude_folder):
        """Appends whatever is not yet in this session's transcript under `claude_folder`, and returns its path."""
        path = Path(claude_folder, "projects", re.sub(r"[^A-Za-z0-9]", "-", self.cwd), f"{self.session}.jsonl")
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("a", encoding="utf-8") as file:
            file.writelines(json.dumps(record) + "\n" for record in self.records[self._saved.get(path, 0) :])
        self._saved[path] = len(self.records)
        return path

    def _change(self, tool, path, arguments, detail, edits, refused):
        fields = {"action": Action.EDIT, "input": path, "files": (path,), "edits": tuple(edits)}
        if refused is None:
            return self._call(tool, arguments, f"The file {self._full(path)} has been updated.", detail, **fields)
        del fields["edits"]
        said = f" To tell you how to proceed, the user said:\n{refused}" if refused else ""
        return self._call(tool, arguments, REFUSAL + said, detail, outcome=Outcome.REJECTED, text=refused, **fields)

    def _call(self, tool, arguments, result, detail, outcome=Outcome.OK, **fields):
        call = f"toolu_{digest(self.session, len(self.records))}"
        failed = outcome is not Outcome.OK
        self._record("assistant", [{"type": "tool_use", "id": call, "name": tool, "input": arguments}])
        self._record("user", [{"type": "tool_result", "tool_use_id": call, "content": result, "is_error": failed}])
        self.records[-1]["toolUseResult"] = f"Error: {result}" if failed else detail
        self._event(call, Kind.CALL, tool=tool, outcome=outcome, **fields)
        return self

    def _record(self, role, content, stop_reason="tool_use"):
        self.at += 1
        name = str(uuid.uuid5(uuid.NAMESPACE_OID, f"{self.session}/{len(self.records)}"))
        message = {"role": role, "content": content}
        if role == "assistant":
            message |= {"id": f"msg_{digest(name)}", "type": "message", "stop_reason": stop_reason}
        self.records.append(
            {
                "type": role,
                "uuid": name,
                "parentUuid": self.records[-1]["uuid"] if self.records else None,
                "isSidechain": False,
                "message": message,
                "timestamp": to_iso(self.at),
                "cwd": self.cwd,
                "sessionId": self.session,
                "gitBranch": self.branch,
                "version": "2.1.358",
            }
        )
        return name

    def _event(self, name, kind, **fields):
        where = {"agent": "claude-code", "session": self.session, "cwd": self.cwd, "branch": self.branch}
        self.events.append(Event(uid=digest("claude-code", name), at=self.at, kind=kind, **where, **fields))

    def _full(self, path):
        return str(Path(self.cwd, path))


ROUNDING_FAILURE = """\
FAILED tests/test_invoice.py::test_total_with_tax - AssertionError: invoice total 10.04 differs from ledger total 10.05
1 failed, 7 passed in 0.31s"""


def invoice_rounding(story):
    """Two dead ends (a tolerance, then rounding up) and the fix (Decimal), in one turn."""
    check = "pytest tests/test_invoice.py"
    exact, loose = "    assert total == ledger.total", "    assert abs(total - ledger.total) < 0.001"
    nearest, upward = "    return round(total, 2)", "    return math.ceil(total * 100) / 100"
    story.user("The invoice total is off by a cent. Please fix it.").run(check, ROUNDING_FAILURE, code=1)
    story.say("Trying a tolerance in the comparison.").edit("tests/test_invoice.py", exact, loose, line=20)
    story.run(check, ROUNDING_FAILURE, code=1).say("A tolerance doesn't help. Reverting it.")
    story.edit("tests/test_invoice.py", loose, exact, line=20)
    story.say("Let me try rounding up.").edit("shop/invoice.py", nearest, upward, line=12)
    story.run(check, ROUNDING_FAILURE, code=1).say("Rounding up fails in the same way.")
    story.run("git checkout -- shop/invoice.py")
    story.edit("shop/prices.py", "    return float(text)", "    return Decimal(text)", line=7).run(check, "8 passed")
    return story.answer(
        "Fixed. The cause was that `parse_price` returned floats, so half cents were rounded down. "
        "It now returns a Decimal."
    )
