"""Documents: reading them as text, dividing and searching that text, and checking what is said of it."""
