"""The networks, in PyTorch, built from the parts that an `Architecture` names."""

from lipwise.nets.network import Network

__all__ = ["Network"]
