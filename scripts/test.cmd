@echo off
rem Runs the tests that are written for Windows. Arguments go to pytest.
call "%~dp0setup.cmd" dev
if errorlevel 1 exit /b 1
cd /d "%~dp0.."
.venv\Scripts\python.exe -m pytest tests\windows --windows %*
