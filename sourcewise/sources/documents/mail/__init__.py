"""Mails with their attachments.

`message` reads an EML file, and `outlook` an MSG file. `attachments` is the way in: it joins the mail and the files
attached to it into one text.
"""
