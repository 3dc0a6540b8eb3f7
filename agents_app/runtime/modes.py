"""Tracks the mode of a running agent, which the agent itself can change. No I/O."""

from msgspec import structs

from agents_app.permissions.rules import AccessLevel, Restrictions
from agents_app.profiles.registry import Profile
from sessions_app.journal.schema import Option, Settings, UserRequest


class ModeTracker:
    def __init__(self, profile: Profile, settings: Settings, *, is_child: bool) -> None:
        self._profile = profile
        self._settings = settings
        self._is_child = is_child
        self._user_approved_change = False  # the latest answer may change the mode
        self._has_switched = False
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
        return default if default and mapped == self._profile.builtin_default_mode else mapped

    @property
    def ceiling(self) -> AccessLevel:
        """The highest access level that a child may have, given the user's own deny rules."""
        if self.current in self.restrictions.mode_ceilings:
            return self.restrictions.mode_ceilings[self.current]
        known = (self._profile.allow_mode, *(mode.id for mode in self._profile.modes))
        if (self._settings.mode or self._has_switched) and self.current not in known:
            return AccessLevel.ASK  # an unknown mode may forbid anything
        return self.restrictions.ceiling

    def allows_everything(self, latest: Settings) -> bool:
        """Whether requests are granted without the user, who may have changed the settings."""
        now = structs.replace(self._settings, mode=self.current)
        return all(map(self._profile.allows_everything, (self._settings, now, latest)))

    def record_answer(self, request: UserRequest, option: Option | None) -> None:
        allowed = option is not None and option.kind.startswith("allow")
        once = request.kind == "permission" and option is not None and option.kind == "allow_once"
        self._user_approved_change = allowed and not once

    def end_turn(self) -> None:
        self._user_approved_change = False

    def accept(self, mode: str) -> bool:
        """Record a mode that the agent reports. Return False if it must be switched back.

        An agent may narrow its mode. It may widen it beyond the session's settings only through
        the user's answer, such as "approve the plan and accept edits". Even then a child, whose
        settings are already the most that its parent permits, must keep asking.
        """
        if mode == self.current:
            return True
        limit = max(self._profile.access_level(self._settings), self._access_level_of(self.current))
        if self._user_approved_change:
            limit = max(limit, AccessLevel.ASK if self._is_child else AccessLevel.ALL)
        if self._access_level_of(mode) > limit:
            return False
        self.current, self._has_switched, self._user_approved_change = mode, True, False
        return True

    def _access_level_of(self, mode_id: str) -> AccessLevel:
        known = next(
            (mode.access_level for mode in self._profile.modes if mode.id == mode_id), None
        )
        if known is not None:
            return known
        asks = self._profile.has_own_modes or mode_id in ("", self.initial)
        return AccessLevel.ASK if asks else AccessLevel.ALL
