"""One function a chart, shared by the reports and `evorules.plot`. Drawing needs matplotlib."""
