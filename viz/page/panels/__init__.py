"""One module for each part of the page. Each turns a Sight into components, and none knows of callbacks."""
