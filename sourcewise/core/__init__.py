"""What every layer stands on: errors, answers, evidence, usage, source handles and the home folder."""
