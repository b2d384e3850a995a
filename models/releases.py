"""Which model should be serving, and giving it a version when that changes."""

import msgspec

from leafwatch.models.answers import Answers
from leafwatch.models.change.leaf_tree import LeafTree
from leafwatch.models.policies.policy import Build
from leafwatch.models.trial import Built, Trial
from leafwatch.schemas.drift import Incident


class Releases(msgspec.Struct):
    trial: Trial
    tree: LeafTree
    lineage: int
    # The last version that went out, and when a build was last tried.
    version: int
    built_at: float = 0.0
    pinned: Built | None = None
    # Why a model must go out, and whether it is a milestone.
    due: tuple[str, bool] | None = None
    # The id of the open rollback incident.
    incident: str | None = None

    @classmethod
    def begin(cls, build: Build, classes: int, version: int) -> "Releases":
        built = Built(build.predictor, classes, version)
        return cls(Trial(built, built), build.tree, version, version - 1, due=(build.reason, True))

    @property
    def serving(self) -> Built:
        return self.pinned or (self.trial.earlier if self.trial.rolled_back else self.trial.newest)

    def add(self, build: Build, classes: int) -> None:
        self.trial.enter(Built(build.predictor, classes, self.version + 1), build.milestone)
        new_tree = build.tree.reference.tree != self.tree.reference.tree
        self.tree = build.tree
        if self.serving is self.trial.newest:
            self.due = self.due or (build.reason, build.milestone)
        elif new_tree:
            self.due = self.due or (f"version {self.serving.version} with a new tree", False)

    def weigh(self, answers: Answers, now: float) -> list[Incident]:
        was_rolled_back = self.trial.rolled_back
        if self.pinned is None:
            self.trial.weigh(answers)
        if self.trial.rolled_back == was_rolled_back:
            return []
        earlier = self.trial.earlier.version
        if was_rolled_back:
            return self._resume(f"the newest model no longer trails version {earlier}", now)
        return self._hold(f"rolled back to version {earlier}, which did clearly better", now)

    def restore(self, built: Built, pin: bool, now: float) -> list[Incident]:
        self.pinned = built if pin else None
        self.trial.roll_back(built)
        return self._hold(f"{'pinned' if pin else 'rolled back'} to version {built.version}", now)

    def unpin(self, now: float) -> list[Incident]:
        if not self.trial.rolled_back:
            return []
        self.pinned = None
        self.trial.resume()
        return self._resume("unpinned: the newest model serves again", now)

    def _hold(self, reason: str, now: float) -> list[Incident]:
        self.due = (reason, True)
        summary = f"{reason.capitalize()}."
        if self.incident is not None:
            return [Incident(now, self.incident, "rollback", "update", summary)]
        self.incident = f"rollback-{self.version + 1}"
        return [Incident(now, self.incident, "rollback", "open", summary)]

    def _resume(self, reason: str, now: float) -> list[Incident]:
        self.due = (reason, True)
        self.trial.newest.version = self.version + 1
        incident, self.incident = self.incident or "", None
        return [Incident(now, incident, "rollback", "closed", f"{reason.capitalize()}.")]
