"""Old names."""

from sourcewise.lm.call_limit import CallLimit, CallLimitError, limit_calls

Allowance = CallLimit
AllowanceError = CallLimitError
allowing = limit_calls
