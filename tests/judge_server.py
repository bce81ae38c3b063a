"""A judge behind OpenAI's protocol on loopback, which replies by a script."""

import json
from contextlib import contextmanager
from dataclasses import dataclass, field

from servers import Quiet, serving


@dataclass
class ScriptedJudge:
    script: object  # from the last message's text to a reply, an HTTP status, or a choice's keys
    url: str = ""
    requests: list = field(default_factory=list)

    @property
    def prompts(self):
        return [request["messages"][-1]["content"] for request in self.requests]


@contextmanager
def scripted_judge(script=None):
    judge = ScriptedJudge(script)

    class Chat(Quiet):
        def do_GET(self):
            self.reply(b"", 404)

        def do_POST(self):
            request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            judge.requests.append(request)
            reply = judge.script(request["messages"][-1]["content"])
            if isinstance(reply, int):
                self.reply({"error": {"message": f"no luck with {self.headers['Authorization']}"}}, reply)
                return
            choice = {"message": {"role": "assistant", "content": reply}} if isinstance(reply, str) else reply
            body = {"model": request["model"], "choices": [{"index": 0, "finish_reason": "stop", **choice}]}
            self.reply(body, Content_Type="application/json")

    with serving(Chat) as address:
        judge.url = f"{address}/v1"
        yield judge
