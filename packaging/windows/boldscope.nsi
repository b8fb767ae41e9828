; Wraps the Windows application as an installer that needs no administrator:
;   makensis -NOCD -DVERSION=1.2.3 -DAPP=dist/boldscope packaging/windows/boldscope.nsi

Unicode true
Name boldscope
OutFile "dist/boldscope-${VERSION}-setup.exe"
InstallDir "$LOCALAPPDATA\Programs\boldscope"
RequestExecutionLevel user
ManifestDPIAware true
SetCompressor lzma

!define WINDOW "$INSTDIR\boldscope-window.exe"
!define LISTING "Software\Microsoft\Windows\CurrentVersion\Uninstall\boldscope"
!define MUI_FINISHPAGE_RUN "${WINDOW}"

!include MUI2.nsh
!insertmacro MUI_PAGE_LICENSE "resources/NOTICE.md"
!insertmacro MUI_PAGE_INSTFILES
!insertmacro MUI_PAGE_FINISH
!insertmacro MUI_UNPAGE_CONFIRM
!insertmacro MUI_UNPAGE_INSTFILES
!insertmacro MUI_LANGUAGE English

Section
    ; Libraries of an earlier version must not mix with these.
    RMDir /r "$INSTDIR\_internal"
    SetOutPath "$INSTDIR"
    File /r "${APP}/*"
    WriteUninstaller "$INSTDIR\uninstall.exe"
    CreateShortcut "$SMPROGRAMS\boldscope.lnk" "${WINDOW}"

    WriteRegStr HKCU "${LISTING}" DisplayName boldscope
    WriteRegStr HKCU "${LISTING}" DisplayVersion "${VERSION}"
    WriteRegStr HKCU "${LISTING}" DisplayIcon "${WINDOW}"
    WriteRegStr HKCU "${LISTING}" UninstallString '"$INSTDIR\uninstall.exe"'

    ; Offered under "Open with", so that no other program loses its association.
    WriteRegStr HKCU "Software\Classes\.nii\OpenWithProgids" boldscope.scan ""
    WriteRegStr HKCU "Software\Classes\boldscope.scan" "" "NIfTI image"
    WriteRegStr HKCU "Software\Classes\boldscope.scan\shell\open\command" "" '"${WINDOW}" "%1"'
SectionEnd

; Removes only what was installed: the folder may hold files of the user's.
Section Uninstall
    RMDir /r "$INSTDIR\_internal"
    Delete "$INSTDIR\boldscope.exe"
    Delete "${WINDOW}"
    Delete "$INSTDIR\uninstall.exe"
    RMDir "$INSTDIR"
    Delete "$SMPROGRAMS\boldscope.lnk"
    DeleteRegKey HKCU "${LISTING}"
    DeleteRegKey HKCU "Software\Classes\boldscope.scan"
    DeleteRegValue HKCU "Software\Classes\.nii\OpenWithProgids" boldscope.scan
SectionEnd
