"""The programs: ordinary `dspy.Module`s, each called as `program(source=..., question=..., choices=...)`."""
