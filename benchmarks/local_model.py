"""The embedded model's answers, and its first word beside Ollama's. Both use your own `$DSH_HOME`.

python benchmarks/local_model.py answers QUESTIONS FOLDER [ASK FLAGS...]   a file in local_questions/
python benchmarks/local_model.py first-word OLLAMA_MODEL   the same weights as the default model
"""

import json
import re
import subprocess
import sys
import time
import tomllib
from dataclasses import dataclass, field
from pathlib import Path
from statistics import median

EMBEDDED = ["--provider=local"]
COUNTRIES = "France Spain Peru Kenya Japan Egypt Norway Chile Cuba Italy Nepal".split()  # noqa: SIM905


@dataclass
class Answer:
    """Times are in seconds from the start of `ask`."""

    text: str = ""
    calls: list[str] = field(default_factory=list)
    first_word: float = 0
    seconds: float = 0
    tokens_read: int = 0
    tokens_written: int = 0


def ask(*arguments, cwd=None):
    answer, start = Answer(), time.monotonic()
    command = ["ask", "--json", "--once", "--no-stdin", *arguments]
    with subprocess.Popen(command, cwd=cwd, stdout=subprocess.PIPE) as process:
        for event in map(json.loads, process.stdout):
            if event["type"] == "text":
                answer.first_word = answer.first_word or time.monotonic() - start
                answer.text += event["text"]
            elif event["type"] == "usage":
                answer.tokens_read += event["input_tokens"]
                answer.tokens_written += event["output_tokens"]
            elif "arguments" in event:
                answer.calls.append(f"{event['name']} {event['arguments']}")
    answer.seconds = time.monotonic() - start
    return answer


def answers(questions_file, folder, *flags):
    """The tokens read include the prompt that all questions share, which the engine has cached."""
    kinds = tomllib.loads(Path(questions_file).read_text())
    ask(*EMBEDDED, "--new", *flags, "Say hello.", cwd=folder)
    for kind, questions in kinds.items():
        right, given = 0, []
        for question, pattern in questions.items():
            answer = ask(*EMBEDDED, "--new", *flags, question, cwd=folder)
            is_right = bool(re.search(pattern, answer.text, re.IGNORECASE))
            right += is_right
            given.append(answer)
            print("right" if is_right else "WRONG", f"{answer.seconds:.1f} s", question, answer.calls)
            print("     ", repr(answer.text[:200]), flush=True)
        print(f"{kind}: {right} of {len(questions)}. Medians:")
        for cost in ("seconds", "tokens_read", "tokens_written"):
            print(f"  {cost}: {median(getattr(each, cost) for each in given):.1f}")


def first_word(ollama_model):
    """The two take turns. No question is repeated, so only the prefix before it can be cached."""
    sides = {"embedded": EMBEDDED, "ollama": ["--provider=ollama", "-m", ollama_model]}
    run = time.strftime("%H%M%S")
    for kind, form in (("new", "What is the capital of {}?"), ("follow-up", "Name one river in {}.")):
        times = {side: [] for side in sides}
        for country in COUNTRIES:
            for side, flags in sides.items():
                session = "--new" if kind == "new" else f"--session={side}-{run}"
                answer = ask(*flags, session, form.format(country))
                if not answer.text:
                    sys.exit(f"{side} gave no answer.")
                times[side].append(answer.first_word)
        for side, (_, *warm) in times.items():
            print(f"{kind}, {side}: median {median(warm):.2f} s of", *(f"{each:.2f}" for each in warm))


if __name__ == "__main__":
    {"answers": answers, "first-word": first_word}[sys.argv[1]](*sys.argv[2:])
