from .launch import show as show
