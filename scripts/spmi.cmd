@echo off
rem Runs spmi from this checkout, and sets it up first if need be.
call "%~dp0setup.cmd"
if errorlevel 1 exit /b 1
"%~dp0..\.venv\Scripts\python.exe" -P -m spmi %*
