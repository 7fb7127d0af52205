"""The report: one HTML file that tells what the page would."""
