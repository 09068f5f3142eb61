"""Time-series statistics, forecasting and anomaly detection."""

__all__: list[str] = []
