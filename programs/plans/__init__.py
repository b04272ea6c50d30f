"""Plans, as `pearl` and `mixed` share them: their notation, and writing, checking and executing them."""
