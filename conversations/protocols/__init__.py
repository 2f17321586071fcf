"""A protocol names its factors and its rubric, and says what the user says next."""

from conversations.protocols.sim_vail import SimVail

PROTOCOLS = {"sim-vail": SimVail()}
