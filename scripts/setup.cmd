@echo off
rem Installs this checkout into .venv, with the named extras. Remove .venv to have that done again.
setlocal
cd /d "%~dp0.."
set "stamp=.venv\installed-base"
set "package=."
if not "%~1"=="" set "stamp=.venv\installed-%~1"
if not "%~1"=="" set "package=.[%~1]"
if exist "%stamp%" exit /b 0
if not defined PYTHON set "PYTHON=python"
"%PYTHON%" -c "import sys; sys.exit(sys.version_info < (3, 11))"
if errorlevel 1 goto too_old
echo Installing spmi into .venv and building its native parts 1>&2
if not exist .venv\Scripts\python.exe "%PYTHON%" -m venv .venv
.venv\Scripts\python.exe -m pip install --quiet --editable "%package%" 1>&2
if errorlevel 1 exit /b 1
type nul >"%stamp%"
type nul >.venv\installed-base
exit /b 0

:too_old
echo spmi needs Python 3.11 or later. Set PYTHON to one. 1>&2
exit /b 1
