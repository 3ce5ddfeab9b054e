"""What a study is made of: its problem, trials and picks."""
