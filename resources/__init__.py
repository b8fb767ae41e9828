"""The atlas, template, trained models and icons that ship with the program."""
