"""What the HTML pages share: templates and pictures."""
