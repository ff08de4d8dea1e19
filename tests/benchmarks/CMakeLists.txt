ffmafix_add_subfolders()
