"""The plain programs that each method is compared with."""
