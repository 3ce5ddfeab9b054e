"""The report's charts. Users' names are left to the page around them, where they can wrap and keep their direction."""
