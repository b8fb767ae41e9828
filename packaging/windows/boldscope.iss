; Wraps dist\boldscope as an installer: iscc /DVersion=1.2.3 packaging\windows\boldscope.iss

[Setup]
AppId=boldscope
AppName=boldscope
AppVersion={#Version}
ArchitecturesAllowed=x64compatible
ArchitecturesInstallIn64BitMode=x64compatible
ChangesAssociations=yes
Compression=lzma2
DefaultDirName={autopf}\boldscope
DisableProgramGroupPage=yes
InfoBeforeFile=resources\NOTICE.md
LicenseFile=LICENSE
OutputBaseFilename=boldscope-{#Version}-setup
OutputDir=dist
PrivilegesRequired=lowest
PrivilegesRequiredOverridesAllowed=dialog
SolidCompression=yes
SourceDir=..\..
UninstallDisplayIcon={app}\boldscope-window.exe

[InstallDelete]
; Libraries of an earlier version must not mix with these.
Type: filesandordirs; Name: "{app}\_internal"

[Files]
Source: "dist\boldscope\*"; DestDir: "{app}"; Flags: recursesubdirs ignoreversion

[Icons]
Name: "{autoprograms}\boldscope"; Filename: "{app}\boldscope-window.exe"

[Registry]
; Offered under "Open with", so that no other program loses its association.
Root: HKA; Subkey: "Software\Classes\.nii\OpenWithProgids"; ValueType: string; ValueName: "boldscope.scan"; Flags: uninsdeletevalue
Root: HKA; Subkey: "Software\Classes\boldscope.scan"; ValueType: string; ValueData: "NIfTI image"; Flags: uninsdeletekey
Root: HKA; Subkey: "Software\Classes\boldscope.scan\shell\open\command"; ValueType: string; ValueData: """{app}\boldscope-window.exe"" ""%1"""

[Run]
Filename: "{app}\boldscope-window.exe"; Description: "Start boldscope"; Flags: nowait postinstall skipifsilent
