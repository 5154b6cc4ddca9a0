import pytest
from support.machine import PATIENCE
from support.model import call

import dsh_ask
from dsh_ask.core.events import Notice
from dsh_ask.plugins.shell import call as shell_call


class Asker:
    """Asks through the Python API, with the model making the given calls, one a step."""

    def __init__(self, model):
        self._model = model
        self.approvals, self.notices = [], []

    def __call__(self, *calls, answer=False, **options):
        """A string is a `bash` command. Returns the results of the calls."""

        def approve(approval):
            self.approvals.append(approval)
            return answer(approval) if callable(answer) else answer

        def listen(event):
            if isinstance(event, Notice):
                self.notices.append(event.text)

        self._model.script(*(call("bash", command=each) if isinstance(each, str) else each for each in calls))
        dsh_ask.Conversation(approve=approve, **options).ask("go", listen)
        return self._model.requests[-1].results

    @property
    def grants(self):
        return [approval.grant for approval in self.approvals]


@pytest.fixture
def run(inside, model, monkeypatch):
    for limit in ("_USUAL_TIMEOUT_MS", "LONGEST_WAIT_MS"):
        monkeypatch.setattr(shell_call, limit, getattr(shell_call, limit) * PATIENCE)
    inside.configure(compress="off")
    return Asker(model)
