"""Defines the ways in which footage can fail to give a clip. None of them ends a run."""


class UnusableEpisodeError(Exception):
    """Costs an episode. The message is the reason that it is listed with."""


class DamagedStretchError(Exception):
    """Costs one clip. Its arguments are the reason, and the clip's start and end."""


class NoGripperError(Exception):
    """Says why no gripper was found in an episode."""


class OutsideEpisodeError(Exception):
    """Says that a span holds no frame of its episode, and where the frames are."""
