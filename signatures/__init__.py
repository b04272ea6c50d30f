"""One `dspy.Signature` per stage. All task wording lives here, where an optimizer can rewrite it."""
