from support.rig import rig

__all__ = ["rig"]
