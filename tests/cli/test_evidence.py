"""Printed and saved evidence says where a reader finds it."""

from email.message import EmailMessage
from pathlib import Path


def test_evidence_names_a_mails_attachment(cli, server, write):
    mail = EmailMessage()
    mail["Subject"] = "Papers"
    mail.set_content("Please see the file.")
    mail.add_attachment("The rent is now 975 euros.", filename="terms.txt")
    source = write("rent.eml", mail.as_bytes())
    server.script = lambda call: "975 euros"
    assert "rent.eml, attachment terms.txt, " in cli("ask", source, "-q", "What is the rent?", *server.flags).out
    cli("ask", source, "--questions", write("q.txt", "What is the rent?"), "--out", "a.csv", *server.flags)
    assert "975 euros. (attachment terms.txt)" in Path("a.csv").read_text()
