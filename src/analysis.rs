//! Runs the pipeline over a project. The command line and the server both go through this.
