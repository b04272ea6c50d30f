"""Knowledge graphs: importing triples, walking them, and linking questions to entities."""
