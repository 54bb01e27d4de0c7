"""Forecasting members and the f, g·u estimators."""
