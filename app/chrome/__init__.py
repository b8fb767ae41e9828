"""The frame around the views: header, notices, plot controls, status bar and docks."""
