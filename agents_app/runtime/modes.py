"""Following the mode of a running agent, which the agent itself can change. No I/O."""

from msgspec import structs

from agents_app.permissions.rules import AccessLevel, Restrictions
from agents_app.profiles.registry import Profile
from sessions_app.journal.schema import Option, Settings, UserRequest


class ModeTracker:
    def __init__(self, profile: Profile, settings: Settings, *, is_child: bool) -> None:
        self._profile = profile
        self._settings = settings
        self._is_child = is_child
        self._user_chose = False  # the latest answer can bring a new mode with it
        self._switched = False
        self.restrictions = Restrictions()
        self.current = ""

    @property
    def initial(self) -> str:
        """The mode to open the session in."""
        if self._settings.mode:
            return self._settings.mode
        if self.restrictions.only_asks:
            return self._profile.ask_mode  # under "allow", Sessionyard then grants each request
        mapped = self._profile.mode_id(self._settings)
        default = self.restrictions.default_mode
        return default if default and mapped == self._profile.stock_mode else mapped

    @property
    def ceiling(self) -> AccessLevel:
        """The most that the user's own rules leave to a child."""
        if self.current in self.restrictions.mode_ceilings:
            return self.restrictions.mode_ceilings[self.current]
        known = (self._profile.allow_mode, *(mode.id for mode in self._profile.modes))
        if (self._settings.mode or self._switched) and self.current not in known:
            return AccessLevel.ASK  # a mode of which nothing is known may forbid anything
        return self.restrictions.ceiling

    def allows_everything(self, latest: Settings) -> bool:
        """Whether requests are granted without the user, who may have changed the settings."""
        now = structs.replace(self._settings, mode=self.current)
        return all(map(self._profile.allows_everything, (self._settings, now, latest)))

    def note_answer(self, request: UserRequest, option: Option | None) -> None:
        allowed = option is not None and option.kind.startswith("allow")
        once = request.kind == "permission" and option is not None and option.kind == "allow_once"
        self._user_chose = allowed and not once

    def end_turn(self) -> None:
        self._user_chose = False

    def accept(self, mode: str) -> bool:
        """Take note of a mode that the agent reports. False if it must be switched back.

        An agent may narrow its mode. It may widen it beyond the session's settings only through
        the user's answer, such as "approve the plan and accept edits". Even then a child, whose
        settings are already the most that its parent permits, must keep asking.
        """
        if mode == self.current:
            return True
        limit = max(self._profile.reach(self._settings), self._reach_of(self.current))
        if self._user_chose:
            limit = max(limit, AccessLevel.ASK if self._is_child else AccessLevel.ALL)
        if self._reach_of(mode) > limit:
            return False
        self.current, self._switched, self._user_chose = mode, True, False
        return True

    def _reach_of(self, mode_id: str) -> AccessLevel:
        known = next((mode.reach for mode in self._profile.modes if mode.id == mode_id), None)
        if known is not None:
            return known
        asks = self._profile.has_own_modes or mode_id in ("", self.initial)
        return AccessLevel.ASK if asks else AccessLevel.ALL
