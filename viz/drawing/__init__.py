"""One drawing path: a graph becomes a scene of boxes, then dot text, then the SVG that is shown or saved."""
