cp "$here/smooth.py" .
