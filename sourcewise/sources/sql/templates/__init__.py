"""The catalogue of SQL templates, from which worked examples, drawn questions and labels are all made."""
