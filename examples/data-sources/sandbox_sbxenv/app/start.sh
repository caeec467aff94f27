echo "Running in $APP_MODE mode."
