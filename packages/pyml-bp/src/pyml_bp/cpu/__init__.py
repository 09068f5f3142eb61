"""The CPU runner: a compiled loop over rows of (kernel address, arguments)."""
