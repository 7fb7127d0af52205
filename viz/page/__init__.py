"""The Dash page. The server holds the models, the URL holds the view, and each panel is a function of the two."""
