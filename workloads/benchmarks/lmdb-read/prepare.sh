cp "$here/records.py" .
/usr/bin/python3 records.py write "$records"
