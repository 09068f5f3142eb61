"""Echo state networks and reservoir computers."""

__all__: list[str] = []
