"""From a table to a forecast by the model that did best on its past."""
