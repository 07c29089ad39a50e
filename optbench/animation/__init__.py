"""`optbench show`: an animation of an algorithm, recorded from its real loop."""
