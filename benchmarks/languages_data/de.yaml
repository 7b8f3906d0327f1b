# Model-written and model-labelled. "|" separates messages.
billing:
  train: >-
    Schick mir die Rechnung vom letzten Monat | Warum wurde zweimal abgebucht? | Ich möchte eine Erstattung |
    Bitte meine Kreditkarte aktualisieren | Was kostet der Jahrestarif? | Meine Zahlung wurde abgelehnt |
    Kündige mein Abo | Die Mehrwertsteuer stimmt nicht | Kann ich per Überweisung bezahlen? |
    Ich brauche eine Quittung für März
  test: >-
    Wo kann ich meine Rechnungen herunterladen? | Ihr habt zu viel von meinem Konto eingezogen |
    Wann bekomme ich mein Geld zurück? | Meine Karte ist abgelaufen | Gibt es einen günstigeren Tarif? |
    Die Zahlung ging nicht durch | Meine Mitgliedschaft soll sich nicht verlängern | Was ist das für eine Zusatzgebühr?
travel:
  train: >-
    Buche einen Flug nach Rom | Such mir ein Hotel am Bahnhof | Wann fährt der nächste Zug? |
    Ich brauche einen Mietwagen am Flughafen | Brauche ich ein Visum für Indien? | Wie viel Gepäck darf ich mitnehmen? |
    Verschieb meinen Rückflug auf Freitag | Plane ein Wochenende in Lissabon | Ich hätte gern einen Fensterplatz |
    Welche Sehenswürdigkeiten gibt es in Kyoto?
  test: >-
    Besorg mir ein Flugticket nach Madrid | Ich suche eine Unterkunft in Wien | Gibt es einen Nachtzug nach Paris? |
    Mein Koffer wiegt 25 Kilo, ist das erlaubt? | Wohin sollen wir in den Urlaub fahren? |
    Reserviere ein Doppelzimmer für zwei Nächte | Reicht mein Pass für die Einreise in die Türkei? |
    Ich habe meinen Anschlussflug verpasst
home:
  train: >-
    Mach das Licht in der Küche aus | Stell die Heizung auf 21 Grad | Schließ die Haustür ab |
    Fahr die Rollläden herunter | Starte den Saugroboter | Dimme die Lampe im Schlafzimmer | Ist die Garage offen? |
    Schalte die Klimaanlage ein | Aktiviere die Alarmanlage | Ist die Waschmaschine fertig?
  test: >-
    Licht an im Flur | Im Wohnzimmer ist es zu kalt | Habe ich die Tür offen gelassen? | Öffne die Vorhänge |
    Reinige den Boden, während ich weg bin | Mach die Lampe heller | Dreh die Heizung runter |
    Schalte den Ventilator aus
code:
  train: >-
    Warum stürzt mein Python-Skript ab? | Schreib eine Funktion, die eine Liste sortiert |
    Wie löse ich einen Merge-Konflikt? | Diese SQL-Abfrage ist langsam | Erkläre Rekursion |
    Der Compiler meldet einen Typfehler | Ergänze Unit-Tests für diese Klasse | Was ist eine Nullzeiger-Ausnahme? |
    Ich brauche einen regulären Ausdruck für Datumsangaben | Prüfe meinen Code
  test: >-
    Mein Programm wirft beim Start eine Ausnahme | Wie kehre ich ein Array um? | Mach meinen letzten Commit rückgängig |
    Welcher Index beschleunigt diese Datenbanktabelle? | Die Schleife endet nie | Überarbeite diese Funktion |
    Die Tests schlagen nach dem Update fehl | Hilf mir, den Fehler zu finden
health:
  train: >-
    Ich habe Kopfschmerzen | Mach einen Termin beim Arzt | Wie viel Ibuprofen darf ich nehmen? | Mein Kind hat Fieber |
    Ich kann nachts nicht schlafen | Ist dieser Ausschlag eine Allergie? | Ich brauche ein neues Rezept |
    Welcher Blutdruck ist normal? | Ich huste seit einer Woche | Wann ist die Grippeimpfung fällig?
  test: >-
    Mir tut der Bauch weh | Ich muss zum Zahnarzt | Haben diese Tabletten Nebenwirkungen? |
    Ich habe 39 Grad und Schüttelfrost | Mir ist schwindlig und übel | Ich habe mir den Knöchel verstaucht |
    Was hilft gegen Husten? | Mein Blutdruck ist zu hoch
fallback:
  test: >-
    Wer hat das Fußballspiel gewonnen? | Erzähl mir einen Witz | Wie groß werden Giraffen? |
    Wie backe ich Pfannkuchen? | Wann ging das Römische Reich unter? | Empfiehl mir einen guten Roman |
    Wie weit ist der Mond entfernt? | Ich möchte Gitarre lernen
