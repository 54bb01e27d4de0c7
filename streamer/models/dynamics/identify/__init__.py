"""The background job that finds the equations of a plant."""
