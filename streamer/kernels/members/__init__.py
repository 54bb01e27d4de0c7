"""The forecasts of the networks and of the nearest neighbours."""
