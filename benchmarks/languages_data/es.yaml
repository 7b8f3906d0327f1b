# Model-written and model-labelled. "|" separates messages.
billing:
  train: >-
    Envíame la factura del mes pasado | ¿Por qué me han cobrado dos veces? | Quiero un reembolso |
    Actualiza mi tarjeta de crédito | ¿Cuánto cuesta el plan anual? | Han rechazado mi pago | Cancela mi suscripción |
    El IVA está mal calculado | ¿Puedo pagar por transferencia? | Necesito el recibo de marzo
  test: >-
    ¿Dónde descargo mis facturas? | Me habéis quitado demasiado dinero de la cuenta | ¿Cuándo me devuelven el dinero? |
    Mi tarjeta ha caducado | ¿Hay una tarifa más barata? | El pago no se ha completado | No renovéis mi membresía |
    ¿Qué es este cargo adicional?
travel:
  train: >-
    Reserva un vuelo a Roma | Búscame un hotel cerca de la estación | ¿Cuándo sale el próximo tren? |
    Necesito alquilar un coche en el aeropuerto | ¿Hace falta visado para la India? | ¿Cuánto equipaje puedo llevar? |
    Cambia mi vuelo de vuelta al viernes | Organiza un fin de semana en Lisboa | Prefiero asiento de ventanilla |
    ¿Qué monumentos hay que ver en Kioto?
  test: >-
    Consígueme un billete de avión a Madrid | Busco alojamiento en Viena | ¿Hay tren nocturno a París? |
    Mi maleta pesa 25 kilos, ¿está permitido? | ¿Adónde vamos de vacaciones? |
    Reserva una habitación doble para dos noches | ¿Basta mi pasaporte para entrar en Turquía? |
    He perdido el vuelo de conexión
home:
  train: >-
    Apaga las luces de la cocina | Pon la calefacción a 21 grados | Cierra con llave la puerta principal |
    Baja las persianas | Pon en marcha el robot aspirador | Atenúa la lámpara del dormitorio |
    ¿Está abierto el garaje? | Enciende el aire acondicionado | Activa la alarma | ¿Ha terminado la lavadora?
  test: >-
    Enciende la luz del pasillo | Hace demasiado frío en el salón | ¿Me he dejado la puerta abierta? |
    Abre las cortinas | Limpia el suelo mientras estoy fuera | Sube el brillo de la lámpara | Baja la calefacción |
    Apaga el ventilador
code:
  train: >-
    ¿Por qué falla mi script de Python? | Escribe una función que ordene una lista |
    ¿Cómo resuelvo un conflicto de fusión? | Esta consulta SQL es lenta | Explica la recursividad |
    El compilador da un error de tipos | Añade pruebas unitarias a esta clase | ¿Qué es una excepción de puntero nulo? |
    Necesito una expresión regular para fechas | Revisa mi código
  test: >-
    Mi programa lanza una excepción al arrancar | ¿Cómo invierto un array? | Deshaz mi último commit |
    ¿Qué índice aceleraría esta tabla de la base de datos? | El bucle no termina nunca | Refactoriza esta función |
    Las pruebas fallan tras la actualización | Ayúdame a encontrar el error
health:
  train: >-
    Me duele la cabeza | Pide cita con el médico | ¿Cuánto ibuprofeno puedo tomar? | Mi hijo tiene fiebre |
    No puedo dormir por la noche | ¿Este sarpullido es una alergia? | Necesito una receta nueva |
    ¿Cuál es la tensión arterial normal? | Llevo una semana tosiendo | ¿Cuándo toca la vacuna de la gripe?
  test: >-
    Tengo dolor de estómago | Tengo que ir al dentista | ¿Estas pastillas tienen efectos secundarios? |
    Estoy a 39 y con escalofríos | Tengo mareos y náuseas | Me he torcido el tobillo | ¿Qué va bien para la tos? |
    Tengo la tensión muy alta
fallback:
  test: >-
    ¿Quién ganó el partido de fútbol? | Cuéntame un chiste | ¿Cuánto miden las jirafas? | ¿Cómo se hacen las tortitas? |
    ¿Cuándo cayó el Imperio romano? | Recomiéndame una buena novela | ¿A qué distancia está la Luna? |
    Quiero aprender a tocar la guitarra
