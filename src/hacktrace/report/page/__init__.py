"""The report as one offline HTML file: what each sheet holds, and its templates and scripts."""
