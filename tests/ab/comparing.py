"""`tokenweir ab` as a user runs it, on a small repository, with the real OpenCode or a stand-in."""

import json
import subprocess
import sys

from tests.support import processes
from tests.support.scratch import write_files

# Asks the model until it says "done". Any other answer is a shell command, run in a session of its own.
STAND_IN = f"""#!{sys.executable} -S
import http.client, json, os, subprocess, sys, time
if sys.argv[1:] == ["--version"]:
    sys.exit(print("1.19.5"))
provider, _, model = sys.argv[sys.argv.index("--model") + 1].partition("/")
if "BROKEN" in os.environ:
    sys.exit("Error: no such model")
address = json.loads(os.environ["OPENCODE_CONFIG_CONTENT"])["provider"][provider]["options"]["baseURL"].split("/", 3)
key = json.load(open(os.environ["XDG_DATA_HOME"] + "/opencode/auth.json")).get(provider, dict(key="public"))["key"]
messages = [dict(role="system", content="You code."), dict(role="user", content=sys.stdin.read())]
tools = [dict(type="function", function=dict(name="bash", description="Runs a command.", parameters=dict()))]
headers = [("authorization", "Bearer " + key), ("x-opencode-session", "s"), ("content-type", "application/json")]
while True:
    proxy = http.client.HTTPConnection(address[2])
    body = dict(model=os.environ.get("ASK_FOR", model), messages=messages, tools=tools)
    proxy.request("POST", "/" + address[3] + "/chat/completions", json.dumps(body), dict(headers))
    reply = proxy.getresponse()
    if reply.status != 200:
        time.sleep(600 if reply.status == 429 else 0)  # as OpenCode 1 waits for a quota
        sys.exit(0)
    said = json.load(reply)["choices"][0]["message"]["content"]
    if said == "done":
        sys.exit(1)  # no grade
    shell = subprocess.run(said, shell=True, capture_output=True, text=True, start_new_session=True)
    messages += [dict(role="assistant", content=said), dict(role="user", content="Output: " + shell.stdout)]
"""
KEY = "sk-of-the-user"
PRICED = {"provider": "lab", "model": "coder", "cost": {"input": 1000, "output": 1000}}


class Comparing:
    def __init__(self, program, home, project, env, provider):
        self.program, self.home, self.project, self.provider = program, home, project, provider
        self.out = home.parent / "results"
        self.env = env | {"TOKENWEIR_OFFLINE": "1"}
        self.configure({})
        lab = {"npm": "@ai-sdk/openai-compatible", "options": {"baseURL": provider.url}, "models": {"coder": {}}}
        write_files(home, {".config/opencode/opencode.json": {"provider": {"lab": lab}}})
        self.log_in({"lab": {"type": "api", "key": KEY}})

    def log_in(self, logins):
        write_files(self.home, {".local/share/opencode/auth.json": logins})

    def configure(self, settings):
        usual = {"providers": {"opencode": {"base_url": self.provider.url}}, "default_profile": "lab/coder"}
        write_files(self.home, {".config/tokenweir/tokenweir.yml": usual | settings})

    def set_task(self, files, prompt="Make the file `solved`.", grade="test -f solved"):
        write_files(self.project, files)
        self.git("init", "-q")
        self.git("add", ".")
        self.git("commit", "-qm", "Start")
        task = {"name": "one", "prompt": prompt, "grade": grade, "repository": str(self.project)}
        write_files(self.home, {"tasks.yml": {"tasks": [task]}})

    def git(self, *args):
        command = ["git", "-c", "user.name=a", "-c", "user.email=a@localhost", *args]
        return subprocess.run(command, cwd=self.project, env=self.env, check=True, capture_output=True).stdout

    def arguments(self, *args):
        return ["ab", self.home / "tasks.yml", "--opencode", self.program, "--out", self.out, *args]

    def run(self, *args):
        return processes.run(self.arguments(*args), self.env, self.project)

    def start(self, *args):
        command = [*processes.COMMAND, *self.arguments(*args)]
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        return subprocess.Popen(command, cwd=self.project, env=self.env, text=True, **pipes)

    def runs(self):
        return json.loads((self.out / "report.json").read_text())["runs"]

    def outcomes(self):
        return [(run["arm"], run["outcome"]) for run in self.runs()]


def contents(*folders):
    return {path: path.read_bytes() for folder in folders for path in folder.rglob("*") if path.is_file()}
